// Package doctest lets tests read the manual's pages, and compare or rewrite the generated ones.
package doctest

import (
	"flag"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shoenig/test/must"

	"github.com/drover/drover/internal/refdoc"
)

var rewrite = flag.Bool("rewrite-docs", false, "rewrite the generated pages in docs/reference")

// Root returns the top of the repository.
func Root(t *testing.T) string {
	for dir := "."; len(dir) < 30; dir = filepath.Join(dir, "..") {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("no folder above this one has a go.mod")
	return ""
}

// Describe joins facts with a file of descriptions, and fails unless the two match.
func Describe(t *testing.T, file string, facts refdoc.Facts) *refdoc.Page {
	t.Helper()
	text, err := os.ReadFile(file)
	must.NoError(t, err)
	page, err := refdoc.Read(string(text), facts)
	if err != nil {
		t.Fatalf("edit %s, and then run \"make docs\":\n%v", file, err)
	}
	return page
}

// Generated fails unless the page of that name in docs/reference has this text. Source says where it is made from.
func Generated(t *testing.T, name, source, text string) {
	t.Helper()
	file := filepath.Join(Root(t), "docs/reference", name)
	text = "<!-- Do not edit. \"make docs\" writes this page from the code and " + source + ". -->\n\n" + text
	if *rewrite {
		must.NoError(t, os.WriteFile(file, []byte(text), 0o644))
	}
	if found, err := os.ReadFile(file); err != nil || string(found) != text {
		t.Errorf("docs/reference/%s is out of date: run \"make docs\"", name)
	}
}

// A Page is a Markdown file.
type Page struct {
	// Path starts at the top of the repository.
	Path string
	// Prose has each line of the file, but those of code blocks are empty.
	Prose []string
	Code  []Code
}

// Code is a fenced code block.
type Code struct {
	Language, Text string
	Line           int
}

// Pages reads every Markdown file of the repository.
func Pages(t *testing.T) (pages []Page) {
	for name, text := range Files(t, func(name string) bool { return path.Ext(name) == ".md" }) {
		pages = append(pages, parsePage(name, text))
	}
	must.SliceNotEmpty(t, pages)
	return pages
}

// Files returns the text of each wanted file of the repository, by its path. It leaves out test data and what is built.
func Files(t *testing.T, wanted func(name string) bool) map[string]string {
	root, files := os.DirFS(Root(t)), map[string]string{}
	must.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == ".git" || name == "dist" || name == "bin" || entry.Name() == "testdata" || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.Type().IsRegular() || !wanted(name):
			return nil
		}
		text, err := fs.ReadFile(root, name)
		files[name] = string(text)
		return err
	}))
	return files
}

func parsePage(name, text string) Page {
	page, fence, indent := Page{Path: name}, "", ""
	for i, line := range strings.Split(text, "\n") {
		trimmed, prose := strings.TrimSpace(line), ""
		switch {
		case fence == "" && strings.HasPrefix(trimmed, "```"):
			language := strings.TrimLeft(trimmed, "`")
			fence, indent = strings.TrimSuffix(trimmed, language), line[:strings.Index(line, "`")]
			page.Code = append(page.Code, Code{Language: language, Line: i + 1})
		case fence == "":
			prose = line
		case trimmed == fence:
			fence = ""
		default:
			page.Code[len(page.Code)-1].Text += strings.TrimPrefix(line, indent) + "\n"
		}
		page.Prose = append(page.Prose, prose)
	}
	return page
}
