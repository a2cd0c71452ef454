package scheduler

import (
	"cmp"
	"container/heap"
)

// candidate is a host that passed the filter, as it stands for the next allocation.
type candidate struct {
	*host
	fit
	// avoided says that the allocation to be replaced has failed here.
	avoided bool
	// harm is what preempting here costs: the highest priority evicted, then how many.
	harm [2]int

	packing, crowding, affinity float64
	// score leaves out spread, which is the same for the whole bucket.
	score float64

	bucket *bucket
	// position is in the bucket's heap, or -1 if the allocation cannot go here.
	position int
}

// standing orders candidates by all that counts before their scores. Less is better.
func standing(a, b *candidate) int {
	return cmp.Or(
		cmp.Compare(a.room, b.room),
		compareBools(a.avoided, b.avoided),
		cmp.Compare(a.harm[0], b.harm[0]),
		cmp.Compare(a.harm[1], b.harm[1]),
	)
}

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// bucket is a heap of the candidates that agree in every fact named by a spread
// or a distinct_property. A placement changes how those judge all of them alike,
// so their order changes only for the host that was chosen.
type bucket []*candidate

func (b *bucket) Len() int { return len(*b) }

func (b *bucket) Less(i, j int) bool {
	x, y := (*b)[i], (*b)[j]
	if order := cmp.Or(standing(x, y), cmp.Compare(y.score, x.score)); order != 0 {
		return order < 0
	}
	return x.ID < y.ID
}

func (b *bucket) Swap(i, j int) {
	(*b)[i], (*b)[j] = (*b)[j], (*b)[i]
	(*b)[i].position, (*b)[j].position = i, j
}

func (b *bucket) Push(item any) {
	c := item.(*candidate)
	c.position = len(*b)
	*b = append(*b, c)
}

func (b *bucket) Pop() any {
	c := (*b)[len(*b)-1]
	*b, c.position = (*b)[:len(*b)-1], -1
	return c
}

// rerank moves a candidate that has changed.
func (c *candidate) rerank() {
	switch fits := c.room != roomNone; {
	case fits && c.position < 0:
		heap.Push(c.bucket, c)
	case fits:
		heap.Fix(c.bucket, c.position)
	case c.position >= 0:
		heap.Remove(c.bucket, c.position)
	}
}
