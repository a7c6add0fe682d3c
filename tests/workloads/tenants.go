// Two tenants, at 75% and 25% of the work, through one function, and a goroutine with many labels.
package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

var sink int

func threadTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(1, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func spin(length time.Duration) {
	for end := threadTime() + length; threadTime() < end; {
		for i := 0; i < 200000; i++ {
			sink += i
		}
	}
}

//go:noinline
func serve(context.Context) { spin(40 * time.Millisecond) }

//go:noinline
func crowded(context.Context) { spin(30 * time.Millisecond) }

//go:noinline
func unlabelled() { spin(50 * time.Millisecond) }

func main() {
	runtime.LockOSThread()
	unlabelled()
	time.Sleep(300 * time.Millisecond)
	for round := 0; round < 8; round++ {
		tenant := map[bool]string{false: "acme", true: "globex"}[round%4 == 0]
		pprof.Do(context.Background(), pprof.Labels("tenant", tenant, "route", "/cart", "comm", "forged"), serve)
	}
	var many []string
	for i := 0; i < 100; i++ {
		many = append(many, fmt.Sprint("key", i), fmt.Sprint("value", i))
	}
	pprof.Do(context.Background(), pprof.Labels(many...), crowded)
	unlabelled()
}
