// Works three inlined calls deep, on a goroutine of its own.
package main

var sink int

func innermost(value int) {
	sink = sink*3 + value // in innermost
}

type worker struct{ step int }

func (w *worker) middle(value int) {
	innermost(value + w.step) // in middle
}

//go:noinline
func outer(w *worker, done chan bool) {
	for i := 0; i < 100000000; i++ {
		w.middle(i) // in outer
	}
	done <- true
}

func main() {
	done := make(chan bool)
	go outer(&worker{1}, done)
	<-done
}
