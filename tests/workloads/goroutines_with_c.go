// One more scene for goroutines.go: Go calls C, which calls Go.
package main

/*
extern void calledBack(void);

static __attribute__((noinline)) void in_c(void)
{
	for (volatile int i = 0; i < 500000; i++)
		;
	calledBack();
	__asm__ volatile("");
}
*/
import "C"

//export calledBack
func calledBack() { sink += frameless(1000000) }

func callC() { C.in_c() }

func init() { scenes = append(scenes, callC) }
