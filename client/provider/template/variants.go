package template

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// variants finds the parts of a draft's output that would differ in another render of the same data.
// It executes the template again with one thing altered, and looks at what that changes.
type variants struct {
	s    *session
	t    *template
	d    *draft
	disk files
}

// A span is part of a draft's output. It may be empty.
type span struct{ from, to int }

// render returns nil if the alteration makes the template fail, or read something else.
func (v variants) render(ctx context.Context, at time.Time, alter func(query, any, value) value) []byte {
	other, err := v.s.draftAltered(ctx, v.t, v.disk, at, alter)
	if err != nil || len(other.missing) > 0 || !sameInputs(other.inputs, v.d.inputs) {
		return nil
	}
	return other.everything()
}

func (v variants) differences(other []byte) []span {
	if other == nil {
		return nil
	}
	return differences(v.d.everything(), other, 0, splitters)
}

// ofTimeAndChance moves every field of the time, and draws random values anew.
func (v variants) ofTimeAndChance(ctx context.Context) (all []span) {
	for _, n := range []int{1, 2, 3} {
		at := v.d.at.AddDate(n, n, n).Add(time.Duration(n) * (7*time.Hour + 7*time.Minute + 7111111111*time.Nanosecond))
		all = append(all, v.differences(v.render(ctx, at, nil))...)
	}
	return all
}

// ofEnvironment finds where the output has a variable to which upstream may have given another value.
func (v variants) ofEnvironment(ctx context.Context, theirs []byte, restless []span) (all []span) {
	const mark = "0drover0mark0"
	ours := v.d.everything()
	for _, name := range slices.Sorted(maps.Keys(v.d.env)) {
		text := []byte(v.d.env[name])
		if len(text) > 0 && bytes.Contains(theirs, text) {
			continue
		}
		parts := bytes.Split(v.render(ctx, v.d.at, func(q query, _ any, usual value) value {
			if q.Func == "env" && q.Args[0] == name {
				usual, _ = encode(mark) // a text always encodes
			}
			return usual
		}), []byte(mark))
		// Whatever else it changes, as in a condition, may hide data.
		if len(parts) == 1 || !fits(bytes.Join(parts, text), ours, restless) {
			continue
		}
		all = append(all, v.differences(bytes.Join(parts, []byte(mark)))...)
	}
	return all
}

// ofSecrets finds where the output has dynamic secrets.
func (v variants) ofSecrets(ctx context.Context) []span {
	return v.differences(v.render(ctx, v.d.at, func(q query, found any, usual value) value {
		var tree any
		if _, unique := leaseOf(found); q.readsSecret() && (unique || q.issues()) && usual.unmarshal(&tree) == nil {
			usual.Data, _ = json.Marshal(scramble(tree)) // it came from JSON
		}
		return usual
	}))
}

// scramble changes every word and sign in decoded JSON, and keeps its shape.
func scramble(tree any) any {
	switch tree := tree.(type) {
	case map[string]any:
		for key, item := range tree {
			tree[key] = scramble(item)
		}
	case []any:
		for i, item := range tree {
			tree[i] = scramble(item)
		}
	case json.Number:
		return json.Number("1" + strings.TrimPrefix(string(tree), "-"))
	case string:
		return strings.Map(func(r rune) rune {
			switch {
			case r <= ' ':
				return r
			case r == '-':
				return '_'
			case r == 'x':
				return 'y'
			case word.MatchString(string(r)):
				return 'x'
			}
			return '-'
		}, tree)
	}
	return tree
}

// separators part the items of a list.
const separators = "\n\t \"',"

var (
	word = regexp.MustCompile(`[[:alnum:]]`)
	// splitters cut a text into lines, then fields, then words and signs.
	splitters = []*regexp.Regexp{
		regexp.MustCompile(`[^\n]*\n|[^\n]+`),
		regexp.MustCompile(`[^` + separators + `]+|[` + separators + `]`),
		regexp.MustCompile(`[[:alnum:]]+|(?s:.)`),
	}
)

// differences lists the parts of a, which starts at offset, that b does not share.
func differences(a, b []byte, offset int, splitters []*regexp.Regexp) (all []span) {
	if bytes.Equal(a, b) {
		return nil
	} else if len(splitters) == 0 {
		return []span{{offset, offset + len(a)}}
	}
	as, bs := splitters[0].FindAll(a, -1), splitters[0].FindAll(b, -1)
	if len(as) == len(bs) {
		for i, piece := range as {
			all = append(all, differences(piece, bs[i], offset, splitters[1:])...)
			offset += len(piece)
		}
		return all
	}
	for len(as) > 0 && len(bs) > 0 && bytes.Equal(as[0], bs[0]) {
		offset, as, bs = offset+len(as[0]), as[1:], bs[1:]
	}
	for len(as) > 0 && len(bs) > 0 && bytes.Equal(as[len(as)-1], bs[len(bs)-1]) {
		as, bs = as[:len(as)-1], bs[:len(bs)-1]
	}
	return differences(slices.Concat(as...), slices.Concat(bs...), offset, splitters[1:])
}

// fits reports whether theirs is ours with other text in the loose parts.
func fits(theirs, ours []byte, loose []span) bool {
	loose = merge(ours, loose)
	if len(loose) == 0 {
		return bytes.Equal(theirs, ours)
	}
	rest, ok := bytes.CutPrefix(theirs, ours[:loose[0].from])
	for i := 0; ok && i < len(loose); i++ {
		var filling []byte
		if i+1 < len(loose) {
			filling, rest, ok = bytes.Cut(rest, ours[loose[i].to:loose[i+1].from])
		} else {
			filling, ok = bytes.CutSuffix(rest, ours[loose[i].to:])
		}
		// A longer text must not swallow an item that is gone from a list beside it.
		for _, separator := range separators {
			ok = ok && (!bytes.ContainsRune(filling, separator) || bytes.ContainsRune(ours[loose[i].from:loose[i].to], separator))
		}
	}
	return ok
}

// merge joins the spans that have no word between them, such as those of one date.
func merge(text []byte, spans []span) (merged []span) {
	for _, next := range slices.SortedFunc(slices.Values(spans), func(a, b span) int { return cmp.Compare(a.from, b.from) }) {
		// The padding of base64 varies with the length.
		next.to = len(text) - len(bytes.TrimLeft(text[next.to:], "="))
		if last := len(merged) - 1; last >= 0 && (next.from <= merged[last].to || !word.Match(text[merged[last].to:next.from])) {
			merged[last].to = max(merged[last].to, next.to)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}
