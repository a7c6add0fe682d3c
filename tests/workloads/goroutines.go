// Each scene keeps another part of Go's runtime busy, most of them off the goroutine's stack.
package main

import (
	"crypto/sha256"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

type node struct{ left, right *node }

var (
	scenes = []func(){callLeaf, collect, converse, growStack, readClock, hash}
	sink   int
	forest *node
	block  [1 << 16]byte
)

//go:noinline
func frameless(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum += i * i
	}
	return sum
}

func callLeaf() { sink += frameless(1000000) }

func tree(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

func collect() {
	if forest == nil {
		forest = tree(18)
	}
	runtime.GC()
}

func converse() {
	there, back := make(chan int), make(chan int)
	go func() {
		for n := range there {
			back <- n
		}
	}()
	for i := 0; i < 1000; i++ {
		there <- i
		<-back
	}
	close(there)
}

func descend(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + room[3]
}

func growStack() {
	done := make(chan int)
	go func() { done <- descend(200) }()
	<-done
}

func readClock() {
	for i := 0; i < 10000; i++ {
		sink += time.Now().Nanosecond()
	}
}

// The assembly behind this may use the frame pointer as any other register.
func hash() { sink += int(sha256.Sum256(block[:])[0]) }

func cpuTime() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

// The argument is the CPU time of each scene, in milliseconds.
func main() {
	ms, _ := strconv.ParseInt(os.Args[1], 10, 64)
	for _, scene := range scenes {
		for end := cpuTime() + ms*1e6; cpuTime() < end; {
			scene()
		}
	}
}
