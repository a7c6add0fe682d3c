package main

import (
	"runtime"
	"syscall"
	"unsafe"
)

const clockThreadCPUTime = 3

var sink int

//go:noinline
func threadNanos() int64 {
	var t syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockThreadCPUTime, uintptr(unsafe.Pointer(&t)), 0)
	return t.Nano()
}

//go:noinline
func burn(ms int64) {
	for end := threadNanos() + ms*1e6; threadNanos() < end; {
		for i := 0; i < 300000; i++ {
			sink += i
		}
	}
}

//go:noinline
func heavy() { burn(280) }

type worker struct{ ms int64 }

//go:noinline
func (w *worker) light() { burn(w.ms) }

func main() {
	runtime.LockOSThread()
	heavy()
	(&worker{120}).light()
}
