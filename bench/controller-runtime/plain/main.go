// The Widget operator on controller-runtime, as kubebuilder teaches.
package main

import (
	ctrl "sigs.k8s.io/controller-runtime"

	"bench/controller-runtime/protocol"
)

func main() {
	protocol.Main(ctrl.Options{}, setup)
}
