package patch

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"

	"github.com/drover/drover/regression"
)

// Cases lists the fault cases and guards in regression/, in source order.
func Cases(repo string) (names []string, err error) {
	cases, err := declarations(repo)
	for _, f := range cases {
		names = append(names, f.Name.Name)
	}
	return names, err
}

// Releases gives, for each case that calls shownBy, the upstream releases that it names.
func Releases(repo string) (map[string][]string, error) {
	cases, err := declarations(repo)
	releases := map[string][]string{}
	for _, f := range cases {
		for node := range ast.Preorder(f) {
			if call, ok := node.(*ast.CallExpr); ok && types.ExprString(call.Fun) == "shownBy" {
				releases[f.Name.Name] = nil
				for _, release := range call.Args[1:] {
					releases[f.Name.Name] = append(releases[f.Name.Name], strings.Trim(types.ExprString(release), `"`))
				}
			}
		}
	}
	return releases, err
}

func declarations(repo string) ([]*ast.FuncDecl, error) {
	dir := filepath.Join(repo, "regression")
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var cases []*ast.FuncDecl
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
				cases = append(cases, f)
			}
		}
	}
	return cases, nil
}

// IsGuard reports whether the case is a guard, which need not reproduce anywhere.
func IsGuard(name string) bool { return strings.HasPrefix(name, regression.GuardPrefix) }
