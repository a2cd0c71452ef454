package placement

import (
	"cmp"
	"container/heap"
)

// candidate is a host that passed the filter, with its fit and scores for the request at hand.
type candidate struct {
	*host
	fit
	// avoided says that the allocation to be replaced has failed here.
	avoided bool
	// victims is how many allocations would be evicted, and victimPriority the highest of their priorities.
	victims, victimPriority int

	packing, antiAffinity, affinity float64
	// score leaves out spread, which is the same for the whole bucket.
	score float64

	bucket *bucket
	// position is the index in the bucket's heap, or -1 if the allocation cannot go here.
	position int
}

func (c *candidate) penalty() int {
	if c.avoided {
		return 1
	}
	return 0
}

// compareCost orders candidates by what outranks any score. Less is better.
func compareCost(a, b *candidate) int {
	return cmp.Or(
		cmp.Compare(a.effort, b.effort),
		cmp.Compare(a.penalty(), b.penalty()),
		cmp.Compare(a.victimPriority, b.victimPriority),
		cmp.Compare(a.victims, b.victims),
	)
}

// bucket is a heap of the candidates that have the same value for every attribute
// named by a spread or a distinct_property. Those score or reject a whole bucket
// alike, so after a placement only the chosen host needs to move in its heap.
type bucket []*candidate

func (b *bucket) Len() int { return len(*b) }

func (b *bucket) Less(i, j int) bool {
	x, y := (*b)[i], (*b)[j]
	if order := cmp.Or(compareCost(x, y), cmp.Compare(y.score, x.score)); order != 0 {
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

// rerank moves a changed candidate into, within or out of its bucket.
func (c *candidate) rerank() {
	switch fits := c.effort != cannotFit; {
	case fits && c.position < 0:
		heap.Push(c.bucket, c)
	case fits:
		heap.Fix(c.bucket, c.position)
	case c.position >= 0:
		heap.Remove(c.bucket, c.position)
	}
}
