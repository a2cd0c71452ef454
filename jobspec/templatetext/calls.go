package templatetext

import "text/template/parse"

// ConsulFunctions are the library's functions that read from Consul.
var ConsulFunctions = []string{
	"caLeaf", "caRoots", "connect", "datacenters", "exportedServices", "key", "keyExists", "keyOrDefault",
	"ls", "node", "nodes", "partitions", "peerings", "safeLs", "safeTree", "service", "services", "tree",
}

// A Call is one function call in a template.
type Call struct {
	Func string
	// Texts holds its arguments if each is written out as a string, and is otherwise empty.
	Texts []string
}

// Calls lists the calls in a text that has passed Check, whether or not execution would reach them.
func Calls(text, left, right string) (calls []Call) {
	tree, trees := parse.New(""), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, left, right, trees); err != nil {
		return nil
	}
	for _, defined := range trees {
		calls = appendCalls(calls, defined.Root)
	}
	return calls
}

func appendCalls(calls []Call, node parse.Node) []Call {
	var below []parse.Node
	branch := func(b *parse.BranchNode) { below = []parse.Node{b.Pipe, b.List, b.ElseList} }
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			below = node.Nodes
		}
	case *parse.IfNode:
		branch(&node.BranchNode)
	case *parse.RangeNode:
		branch(&node.BranchNode)
	case *parse.WithNode:
		branch(&node.BranchNode)
	case *parse.ActionNode:
		below = []parse.Node{node.Pipe}
	case *parse.TemplateNode:
		below = []parse.Node{node.Pipe}
	case *parse.ChainNode:
		below = []parse.Node{node.Node}
	case *parse.IdentifierNode:
		calls = append(calls, Call{Func: node.Ident})
	case *parse.PipeNode:
		if node != nil {
			for i, command := range node.Cmds {
				first := len(calls)
				for _, word := range command.Args {
					calls = appendCalls(calls, word)
				}
				// A later command of a pipeline gets one more argument from the pipe.
				if i == 0 && command.Args[0].Type() == parse.NodeIdentifier {
					calls[first].Texts = texts(command.Args[1:])
				}
			}
		}
	}
	for _, next := range below {
		calls = appendCalls(calls, next)
	}
	return calls
}

func texts(args []parse.Node) (all []string) {
	for _, arg := range args {
		text, ok := arg.(*parse.StringNode)
		if !ok {
			return nil
		}
		all = append(all, text.Text)
	}
	return all
}
