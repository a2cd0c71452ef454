package template

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	dep "github.com/hashicorp/consul-template/dependency"
)

const redacted = "[redacted]"

// redact takes secret data out of the cause of an error.
func redact(cause string, secrets []any) string {
	if len(secrets) == 0 {
		return cause
	}
	if strings.HasPrefix(cause, "error calling ") {
		// A function quotes its argument, which may be a part of a secret, or one decoded.
		cause = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`+"|`[^`]*`").ReplaceAllString(cause, redacted)
	}
	texts := textsIn(secrets)
	slices.SortFunc(texts, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, text := range texts {
		// Shorter ones would be found in every word.
		if text = strings.TrimSpace(text); len(text) > 2 {
			pairs = append(pairs, text, redacted)
		}
	}
	return strings.NewReplacer(pairs...).Replace(cause)
}

func textsIn(data any) (texts []string) {
	switch data := data.(type) {
	case string:
		return []string{data}
	case json.Number:
		return []string{data.String()}
	case *dep.NomadVarItems:
		return data.Values()
	case dep.PemEncoded:
		return []string{data.Key}
	case *dep.Secret:
		if data == nil {
			return nil
		}
		if data.Auth != nil {
			texts = append(texts, data.Auth.ClientToken)
		}
		return append(texts, textsIn(data.Data)...)
	case map[string]any:
		for _, part := range data {
			texts = append(texts, textsIn(part)...)
		}
	case []any:
		for _, part := range data {
			texts = append(texts, textsIn(part)...)
		}
	}
	return texts
}
