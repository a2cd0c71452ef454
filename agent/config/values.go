package config

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/drover/drover/agent/config/section"
	"github.com/drover/drover/internal/schema"
)

var (
	poolName   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`) })
	headerName = regexp.MustCompile("^[a-zA-Z0-9!#$%&'*+.^_`|~-]+$")
	discovery  = regexp.MustCompile(`\b(provider|exec) *=`)
)

func logLevel(s string) (string, error) {
	return schema.OneOf("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "OFF")(strings.ToUpper(s))
}

func datacenter(s string) (string, error) {
	if strings.Contains(s, "*") {
		return "", errors.New(`must not contain "*", which jobs use as a wildcard`)
	}
	return schema.Line(s)
}

func nodePool(s string) (string, error) {
	if s == "all" {
		return "", errors.New(`a node cannot register in the built-in pool "all"`)
	}
	if s != "" && !poolName().MatchString(s) {
		return "", fmt.Errorf("must be 1 to 128 letters, digits, dashes or underscores, not %s", schema.Quote(s))
	}
	return s, nil
}

func raftProtocol(s string) (string, error) {
	if s != "3" && s != "0" {
		return "", fmt.Errorf("only version 3 is supported, not %s", schema.Quote(s))
	}
	return s, nil
}

// gossipKey keeps the key out of its errors.
func gossipKey(s string) ([]byte, error) {
	if s == "" {
		return nil, schema.ErrBlank
	}
	secret, err := base64.StdEncoding.DecodeString(s)
	if err != nil || !slices.Contains([]int{16, 24, 32}, len(secret)) {
		return nil, errors.New("must be 16, 24 or 32 bytes in base64")
	}
	return secret, nil
}

// joinAddress keeps discovery strings, which hold credentials, out of its errors.
func joinAddress(s string) (string, error) {
	if discovery.MatchString(s) {
		return "", errors.New(`cloud auto-join ("provider=") and "exec=" are not supported; list addresses or DNS names`)
	}
	if s = strings.TrimSpace(s); s == "" {
		return "", schema.ErrBlank
	}
	return schema.Line(s)
}

func cidr(s string) (string, error) {
	if _, _, err := net.ParseCIDR(s); err != nil && s != "" && !section.IsTemplate(s) {
		return "", fmt.Errorf(`must be a network such as "10.0.0.0/8", not %s`, schema.Quote(s))
	}
	return section.AddressTemplate(s)
}

func checkHeader(name, value string) error {
	if !headerName.MatchString(name) {
		return errors.New("is not a valid HTTP header name")
	}
	_, err := schema.Line(strings.ReplaceAll(strings.TrimSpace(value), "\t", " "))
	return err
}

// ranges reads a list such as "22,8000-8010", and sorts it.
func ranges(s string, low, high uint32) ([]IDRange, error) {
	if strings.TrimSpace(s) == "" {
		return nil, schema.ErrBlank
	}
	var result []IDRange
	for _, item := range schema.SplitList(s) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, errFirst := strconv.ParseUint(strings.TrimSpace(from), 10, 32)
		last, errLast := strconv.ParseUint(strings.TrimSpace(to), 10, 32)
		r := IDRange{uint32(first), uint32(last)}
		if errFirst != nil || errLast != nil || r.First < low || r.First > r.Last || r.Last > high {
			return nil, fmt.Errorf("%s is not a number or a rising range within %d-%d", schema.Quote(item), low, high)
		}
		result = append(result, r)
	}
	slices.SortFunc(result, func(a, b IDRange) int { return cmp.Compare(a.First, b.First) })
	return result, nil
}

// members lists each number in the ranges once, in order.
func members[T int | uint16](s string, low uint32) ([]T, error) {
	sorted, err := ranges(s, low, math.MaxUint16)
	var result []T
	var next uint32
	for _, r := range sorted {
		for next = max(next, r.First); next <= r.Last; next++ {
			result = append(result, T(next))
		}
	}
	return result, err
}

func portList(s string) ([]int, error)    { return members[int](s, 1) }
func coreList(s string) ([]uint16, error) { return members[uint16](s, 0) }
func idList(s string) ([]IDRange, error)  { return ranges(s, 0, math.MaxUint32) }
