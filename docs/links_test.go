// Package docs_test checks the manual: its links, and the examples in it.
package docs_test

import (
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shoenig/test"
	"github.com/shoenig/test/must"

	"github.com/drover/drover/internal/refdoc"
	"github.com/drover/drover/internal/refdoc/doctest"
)

var (
	heading  = regexp.MustCompile(`^#{1,6} +(.*)`)
	codeSpan = regexp.MustCompile("`[^`\n]*`")
	link     = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)`)
	// citation also finds the paths of installed pages, which end in the same way.
	citation = regexp.MustCompile(`(?:/usr/share/doc/drover/|\bdocs/)[\w/.-]+\.md(?:#[\w-]+)?`)
)

// anchors holds those of each Markdown file.
type anchors map[string][]string

func anchorsOf(pages []doctest.Page) anchors {
	all := anchors{}
	for _, page := range pages {
		seen := map[string]int{}
		for _, line := range page.Prose {
			if m := heading.FindStringSubmatch(line); m != nil {
				anchor := refdoc.Anchor(link.ReplaceAllString(m[1], ""))
				if seen[anchor]++; seen[anchor] > 1 {
					anchor = fmt.Sprint(anchor, "-", seen[anchor]-1)
				}
				all[page.Path] = append(all[page.Path], anchor)
			}
		}
	}
	return all
}

// check says what is wrong with a path from the top of the repository, and an anchor in it that may be empty.
func (a anchors) check(file, anchor string) error {
	if _, err := os.Stat(filepath.Join("..", file)); err != nil || !filepath.IsLocal(file) {
		return fmt.Errorf("there is no %s", file)
	}
	if anchor != "" && path.Ext(file) == ".md" && !slices.Contains(a[file], anchor) {
		return fmt.Errorf("%s has no heading #%s", file, anchor)
	}
	return nil
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := doctest.Pages(t)
	known := anchorsOf(pages)
	packaged, err := os.ReadFile("../packaging/dist/manual.txt")
	must.NoError(t, err)
	isPackaged := func(file string) bool {
		return path.Ext(file) != ".go" &&
			slices.ContainsFunc(strings.Fields(string(packaged)), func(top string) bool { return strings.HasPrefix(file+"/", top+"/") })
	}
	for _, page := range pages {
		for i, line := range page.Prose {
			for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
				target, err := url.Parse(m[1] + m[2])
				if err == nil && target.Scheme == "" {
					file := page.Path
					if target.Path != "" {
						file = path.Join(path.Dir(page.Path), target.Path)
					}
					if err = known.check(file, target.Fragment); err == nil && isPackaged(page.Path) && !isPackaged(file) {
						err = fmt.Errorf("the packages have this page but not %s, so name it without a link, or add it to packaging/dist/manual.txt", file)
					}
				}
				if err != nil {
					t.Errorf("%s:%d: %v", page.Path, i+1, err)
				}
			}
		}
	}
}

func TestPagesThatCodeCitesExist(t *testing.T) {
	known, cited := anchorsOf(doctest.Pages(t)), 0
	isCode := func(name string) bool { return path.Ext(name) != ".md" }
	for name, text := range doctest.Files(t, isCode) {
		if !strings.Contains(text, ".md") {
			continue
		}
		for _, found := range citation.FindAllString(text, -1) {
			file, anchor, _ := strings.Cut(strings.TrimPrefix(found, "/usr/share/doc/drover/"), "#")
			if cited++; known.check(file, anchor) != nil {
				t.Errorf("%s cites %s, but %v", name, found, known.check(file, anchor))
			}
		}
	}
	test.Positive(t, cited)
}
