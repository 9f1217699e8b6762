// Sorts, schedules and hashes through the interfaces of Go's standard library.
package main

import (
	"container/heap"
	"fmt"
	"hash/fnv"
	"sort"
)

type job interface {
	cost() int
}

type read struct{ bytes int }
type compute struct{ steps, cores int }
type batch []job

func (r read) cost() int    { return r.bytes / 16 }
func (c compute) cost() int { return c.steps / c.cores }

func (b batch) cost() (total int) {
	for _, part := range b {
		total += part.cost()
	}
	return
}

func (b batch) Len() int           { return len(b) }
func (b batch) Less(i, j int) bool { return b[i].cost() < b[j].cost() }
func (b batch) Swap(i, j int)      { b[i], b[j] = b[j], b[i] }
func (b *batch) Push(x any)        { *b = append(*b, x.(job)) }

func (b *batch) Pop() any {
	last := (*b)[len(*b)-1]
	*b = (*b)[:len(*b)-1]
	return last
}

var state uint32 = 1

func below(limit int) int {
	state = state*1664525 + 1013904223
	return int(state>>8) % limit
}

func newJob() job {
	switch kind := below(10); {
	case kind == 0:
		return batch{newJob(), newJob()}
	case kind < 6:
		return read{below(1 << 20)}
	}
	return compute{below(1 << 18), 1 + below(8)}
}

func main() {
	var jobs, queue batch
	for range 25000 {
		jobs = append(jobs, newJob())
		heap.Push(&queue, newJob())
	}
	sort.Sort(jobs)
	hash := fnv.New64a()
	for _, next := range jobs {
		fmt.Fprintln(hash, next.cost(), heap.Pop(&queue).(job).cost())
	}
	fmt.Printf("%016x\n", hash.Sum64())
}
