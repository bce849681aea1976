package server

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A trimmer gives memory back once a burst of work is over. The runtime alone would keep twice the
// burst's live heap for minutes.
type trimmer struct {
	// These are the bytes ever allocated, at the last tick and at the last trim.
	atTick, atTrim uint64
}

func (t *trimmer) tick() {
	const burst, quiet = 8 << 20, 256 << 10
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	allocated := sample[0].Value.Uint64()
	if allocated-t.atTick < quiet && allocated-t.atTrim > burst {
		runtime.GC() // pooled buffers outlast one collection
		debug.FreeOSMemory()
		t.atTrim = allocated
	}
	t.atTick = allocated
}
