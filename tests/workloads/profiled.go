// Writes Go's own profiles of itself to the files cpu and heap.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte

func mix(x uint64) uint64 { return x*6364136223846793005 + x>>7 }

//go:noinline
func work(depth int) uint64 {
	if depth > 0 {
		return mix(work(depth - 1))
	}
	kept = append(kept, make([]byte, 64<<10))
	x := uint64(len(kept))
	for i := 0; i < 2000000; i++ {
		x = mix(x)
	}
	return x
}

func cpuNanoseconds() int64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func create(name string) *os.File {
	file, err := os.Create(name)
	check(err)
	return file
}

func main() {
	runtime.MemProfileRate = 1024
	check(pprof.StartCPUProfile(create("cpu")))
	for cpuNanoseconds() < 300e6 {
		work(3)
	}
	pprof.StopCPUProfile()
	runtime.GC()
	check(pprof.WriteHeapProfile(create("heap")))
	runtime.KeepAlive(kept)
}
