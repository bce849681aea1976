package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector keeps a large heap from doubling between collections, as it does by default. Most of
// such a heap is the files of a large session, which are no garbage. A small heap may grow faster, so that
// one burst of work does not need many collections. GOGC turns this off.
func paceCollector() {
	if os.Getenv("GOGC") == "" {
		repace(defaultPercent)
	}
}

// The heap may grow by headroom between collections, within these shares of its size.
const headroom, leastPercent, defaultPercent, mostPercent = 40 << 20, 20, 100, 1000

func repace(current int) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	percent := int(min(max(100*headroom/max(sample[0].Value.Uint64(), 1), leastPercent), mostPercent))
	if percent != current {
		debug.SetGCPercent(percent)
	}
	// Nothing refers to this object, so the next collection calls again. It has a pointer, since the
	// runtime packs small objects without one together.
	runtime.AddCleanup(new(*byte), repace, percent)
}
