package section

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"

	socktemplate "github.com/hashicorp/go-sockaddr/template"
)

const maxTemplateSize = 4096

// IsTemplate reports whether an address is a go-sockaddr template.
func IsTemplate(s string) bool {
	return strings.Contains(s, "{{")
}

// AddressTemplate checks the syntax of what may be a go-sockaddr template.
func AddressTemplate(s string) (string, error) {
	if len(s) > maxTemplateSize {
		return "", fmt.Errorf("is longer than %d bytes", maxTemplateSize)
	}
	if IsTemplate(s) {
		_, err := template.New("address").Funcs(socktemplate.SourceFuncs).Funcs(socktemplate.SortFuncs).
			Funcs(socktemplate.FilterFuncs).Funcs(socktemplate.HelperFuncs).Parse(s)
		if err != nil {
			return "", err
		}
	}
	return strings.TrimSpace(s), nil
}

// HasPassword reports whether an address, with or without a scheme, starts with USER:PASSWORD@.
func HasPassword(address string) bool {
	if _, rest, found := strings.Cut(address, "://"); found {
		address = rest
	}
	user, _, found := strings.Cut(address, "@")
	return found && !strings.HasPrefix(user, "/") && strings.Contains(user, ":")
}

// CheckMeta checks the name of an entry in a map of metadata or claims.
func CheckMeta(name, _ string) error {
	if slices.Contains(strings.Split(name, "."), "") {
		return errors.New("a name must not be empty, start or end with a dot, or have two dots in a row")
	}
	return nil
}
