// Applies one file with the library that Flux's kustomize-controller applies with. The flux command has no such verb.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
)

// As many requests as prereq has in flight. The controller's default is 4.
const concurrency = 32

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	objects := must(utils.ReadObjects(must(os.Open(os.Args[1]))))
	must(0, normalize.UnstructuredList(objects))
	cluster := must(config.GetConfig())
	cluster.QPS = -1
	api := must(client.New(cluster, client.Options{}))
	poller := polling.NewStatusPoller(api, api.RESTMapper(), polling.Options{})
	manager := ssa.NewResourceManager(api, poller, ssa.Owner{Field: "flux", Group: "flux.test"})
	manager.SetConcurrency(concurrency)
	fmt.Println(must(manager.ApplyAllStaged(context.Background(), objects, ssa.DefaultApplyOptions())))
}
