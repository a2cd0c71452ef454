package placement

import "github.com/drover/drover/model"

// holder is an allocation with its resources added up.
type holder struct {
	*model.Allocation
	amounts model.Amounts
	tokens  []model.Token
}

func newHolder(alloc *model.Allocation) *holder {
	h := &holder{Allocation: alloc, amounts: alloc.Resources.Amounts()}
	for token := range alloc.Resources.Tokens() {
		h.tokens = append(h.tokens, token)
	}
	return h
}

// load is what the allocations of a host hold, including those that are only planned.
type load struct {
	amounts model.Amounts
	// tokens counts the holders of each token.
	tokens map[model.Token]int
}

func newLoad(usage *model.Usage) *load {
	l := &load{amounts: usage.Amounts}
	for _, tokens := range usage.Tokens {
		l.addTokens(tokens, +1)
	}
	return l
}

func (l *load) isTaken(token model.Token) bool { return l.tokens[token] > 0 }

// take counts the resources of a new allocation in.
func (l *load) take(resources *model.Resources) {
	l.amounts.Add(resources.Amounts(), +1)
	for token := range resources.Tokens() {
		addCount(&l.tokens, token, +1)
	}
}

// add counts holders in, or out if sign is -1.
func (l *load) add(sign int, holders ...*holder) {
	for _, h := range holders {
		l.amounts.Add(h.amounts, sign)
		l.addTokens(h.tokens, sign)
	}
}

func (l *load) addTokens(tokens []model.Token, sign int) {
	for _, token := range tokens {
		addCount(&l.tokens, token, sign)
	}
}

// addCount changes a count in a map that is made on first use and holds no zeros.
func addCount[K comparable](counts *map[K]int, key K, by int) {
	if *counts == nil {
		*counts = map[K]int{}
	}
	if (*counts)[key] += by; (*counts)[key] == 0 {
		delete(*counts, key)
	}
}
