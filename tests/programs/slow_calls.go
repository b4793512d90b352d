// Usage: slow_calls CALLS. One call of serve in 1,000 sleeps, while its stack grows and moves.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"
)

//go:noinline
func grow(depth int) int {
	var room [128]int
	if depth > 0 {
		room[depth%128] = grow(depth - 1)
	}
	return room[depth%128] + 1
}

//go:noinline
func serve(number int, isSlow bool) int {
	if isSlow {
		grow(200)
		runtime.GC()
		time.Sleep(20 * time.Millisecond)
	}
	return 3 * number
}

//go:noinline
func rare_caller(number int) int { return serve(number, true) + 1 }

//go:noinline
func usual_caller(number int) int { return serve(number, false) + 1 }

func work(first int, sums chan int) {
	sum := rare_caller(first + 999)
	for i := first; i < first+999; i++ {
		sum += usual_caller(i)
	}
	sums <- sum
}

func main() {
	calls, _ := strconv.Atoi(os.Args[1])
	sums, sum := make(chan int), 0
	for first := 0; first < calls; first += 1000 {
		go work(first, sums)
	}
	for first := 0; first < calls; first += 1000 {
		sum += <-sums
	}
	fmt.Println(sum)
}
