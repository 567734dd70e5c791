// The Widget operator on controller-runtime, tuned for many objects.
package main

import "bench/controller-runtime/protocol"

func main() {
	protocol.Main(options, setup)
}
