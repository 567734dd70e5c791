// Package protocol runs an operator as a contestant. ../../README.md has what it speaks with the driver.
package protocol

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"bench/controller-runtime/api"
)

// Setup wires a controller, all but the call of Complete.
type Setup func(context.Context, ctrl.Manager) (*ctrl.Builder, reconcile.Reconciler, error)

// A request that has left the queue is counted a moment later, so idleness has to last this long.
const quiet = 2 * time.Millisecond

// Main runs the operator until standard input ends.
func Main(options ctrl.Options, setup Setup) {
	ctrl.SetLogger(logr.Discard())
	api.AddToScheme(scheme.Scheme)
	// Only the driver's kubeconfig: GetConfig would fall back on the user's.
	file, err := clientcmd.LoadFromFile(os.Getenv("KUBECONFIG"))
	check(err)
	cluster, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	check(err)
	// No client rate limit, as with GetConfig.
	cluster.QPS = -1
	options.Metrics.BindAddress = "0"
	manager, err := ctrl.NewManager(cluster, options)
	check(err)
	ctx := context.Background()
	builder, reconciler, err := setup(ctx, manager)
	check(err)

	// The default queue, made here so that its length can be read.
	queue := priorityqueue.New[ctrl.Request]("widget")
	newQueue := func(string, workqueue.TypedRateLimiter[ctrl.Request]) workqueue.TypedRateLimitingInterface[ctrl.Request] {
		return queue
	}
	var begun, ended atomic.Int64
	counted := reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		begun.Add(1)
		defer ended.Add(1)
		return reconciler.Reconcile(ctx, request)
	})
	check(builder.WithOptions(controller.Options{NewQueue: newQueue}).Complete(counted))
	go func() { check(manager.Start(ctx)) }()

	var answered int64
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		for {
			// Workers start once the caches are full and every Widget is queued.
			runs := ended.Load()
			time.Sleep(quiet)
			if runs > 0 && queue.Len() == 0 && begun.Load() == runs {
				fmt.Println(runs - answered)
				answered = runs
				break
			}
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
