package patch

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover/drover/regression"
)

// Cases lists the fault cases and guards in regression/, in source order.
func Cases(repo string) ([]string, error) {
	dir := filepath.Join(repo, "regression")
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var cases []string
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, entry.Name()), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && strings.HasPrefix(f.Name.Name, "Test") && f.Name.Name != "TestMain" {
				cases = append(cases, f.Name.Name)
			}
		}
	}
	return cases, nil
}

// IsGuard reports whether the case is a guard, which need not reproduce anywhere.
func IsGuard(name string) bool { return strings.HasPrefix(name, regression.GuardPrefix) }
