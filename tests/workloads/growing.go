// Goroutines whose stacks grow, and so move, in the middle of their calls.
package main

import (
	"fmt"
	"sync"
	"time"
)

//go:noinline
func descend(depth int) int {
	var room [64]int

	if depth == 0 {
		time.Sleep(20 * time.Millisecond)
		return 0
	}
	room[depth%len(room)] = descend(depth - 1)
	return room[depth*depth%len(room)] + 1
}

func main() {
	var all sync.WaitGroup

	for i := 0; i < 4; i++ {
		all.Add(1)
		go func() {
			descend(200)
			all.Done()
		}()
	}
	all.Wait()
	fmt.Println("done")
}
