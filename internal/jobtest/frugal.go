package jobtest

import "runtime/metrics"

// Allocated returns about how many bytes the process allocates during a call.
func Allocated(call func()) int {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	before := samples[0].Value.Uint64()
	call()
	metrics.Read(samples)
	return int(samples[0].Value.Uint64() - before)
}
