// Loops over slices in structs, with Go's own bounds and nil checks.
package main

import "fmt"

type grid struct {
	width, height int
	cells         []int32
}

//go:noinline
func (g *grid) smooth(from *grid) {
	for y := 1; y < g.height-1; y++ {
		for x := 1; x < g.width-1; x++ {
			at := y*g.width + x
			g.cells[at] = (from.cells[at-1] + from.cells[at+1] + from.cells[at-g.width] + from.cells[at+g.width]) >> 2
		}
	}
}

//go:noinline
func (g *grid) total() (sum int64) {
	for i := 0; i < g.width*g.height; i++ {
		sum += int64(g.cells[i])
	}
	return sum
}

//go:noinline
func buckets(counts []int, keys []int32) {
	for _, key := range keys {
		counts[uint(key)%uint(len(counts))]++
	}
}

//go:noinline
func isPalindrome(text []byte) bool {
	for i, j := 0, len(text)-1; i < j; i, j = i+1, j-1 {
		if text[i] != text[j] {
			return false
		}
	}
	return true
}

func main() {
	a := &grid{100, 80, make([]int32, 8000)}
	b := &grid{100, 80, make([]int32, 8000)}
	counts, text, sum := make([]int, 1009), make([]byte, 8000), int64(0)
	for round := 0; round < 2500; round++ {
		for i := round % 7; i < len(a.cells); i += 61 {
			a.cells[i] = int32(i * round % 100003)
		}
		b.smooth(a)
		a, b = b, a
		buckets(counts, a.cells)
		sum += a.total() + int64(counts[round%1009])
		if isPalindrome(text) {
			sum++
		}
	}
	fmt.Printf("%016x\n", sum)
}
