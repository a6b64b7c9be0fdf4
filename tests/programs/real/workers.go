// Goroutines, channels, the garbage collector, preemption by signal and a recovered fault.
package main

import (
	"fmt"
	"runtime"
	"sort"
	"sync/atomic"
	"time"
)

func sortedSum(seed int) int {
	numbers := []int{}
	for state := seed + 1; len(numbers) < 20000; {
		state = state * 48271 % 2147483647
		numbers = append(numbers, state)
	}
	sort.Ints(numbers)
	runtime.GC()
	return numbers[0] + numbers[len(numbers)/2]
}

func dereference(pointer *int) (outcome any) {
	defer func() { outcome = recover() }()
	return *pointer
}

func main() {
	var done atomic.Bool
	go func() {
		for !done.Load() {
		}
	}()
	results := make(chan int)
	for seed := 0; seed < 8; seed++ {
		go func(seed int) { results <- sortedSum(seed) }(seed)
	}
	total := 0
	for count := 0; count < 8; count++ {
		total += <-results
	}
	<-time.After(10 * time.Millisecond)
	done.Store(true)
	fmt.Println(total, dereference(nil))
}
