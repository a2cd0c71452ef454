// Command dist is "make dist" and "make portable". It runs at the top of the repository,
// and its arguments are the platforms; without any it takes them all.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

func main() {
	checkOnly := flag.Bool("typecheck", false, "build nothing; only check that the code would compile")
	flag.Parse()
	platforms, err := parsePlatforms(flag.Args())
	if err == nil && *checkOnly {
		err = typecheck(platforms)
	} else if err == nil {
		err = buildRelease(platforms)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func typecheck(platforms []platform) (problems error) {
	checker := newTypeChecker()
	for _, p := range platforms {
		if err := checker.check(p, mainPackage); err != nil {
			problems = errors.Join(problems, fmt.Errorf("%s would not compile:\n%w", p, err))
		} else {
			fmt.Println("ok", p)
		}
	}
	return problems
}
