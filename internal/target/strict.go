package target

import (
	"slices"

	"github.com/expr-lang/expr/ast"
)

// strict routes an expression's fields and comparisons through its scope. Left to itself, expr reads a missing
// field as nil and finds "0" unequal to 0, and either would turn an answer that nobody foresaw into a verdict.
func strict(root ast.Node) ast.Node {
	inner, optional, written := map[ast.Node]bool{}, map[ast.Node]bool{}, map[ast.Node]string{}
	ast.Walk(&root, visitor(func(node *ast.Node) {
		switch n := (*node).(type) {
		case *ast.MemberNode:
			inner[n.Node], written[n] = !n.Method, n.String()
		case *ast.IdentifierNode:
			written[n] = n.Value
		case *ast.ChainNode: // a path with "?." in it
			optional[n.Node] = true
		case *ast.BinaryNode:
			_, leftIsNil := n.Left.(*ast.NilNode)
			_, rightIsNil := n.Right.(*ast.NilNode)
			optional[n.Left], optional[n.Right] = rightIsNil || n.Operator == "??", leftIsNil
		}
	}))
	ast.Walk(&root, visitor(func(node *ast.Node) {
		if n, ok := (*node).(*ast.BinaryNode); ok && slices.Contains([]string{"==", "!=", "in"}, n.Operator) {
			*node = callOf("$"+n.Operator, n.Left, n.Right)
			return
		}
		if inner[*node] {
			return
		}
		base, path := unchain(*node)
		if ofAnswer := isVariable(base, "json"); ofAnswer || len(path) > 0 {
			*node = callOf("$read", base, &ast.ArrayNode{Nodes: path},
				&ast.ConstantNode{Value: field{written: written[*node], optional: optional[*node], ofAnswer: ofAnswer}})
		}
	}))
	return root
}

// unchain takes a.b[0] apart into a, and b and 0.
func unchain(node ast.Node) (base ast.Node, path []ast.Node) {
	member, ok := node.(*ast.MemberNode)
	if !ok || member.Method {
		return node, nil
	}
	base, path = unchain(member.Node)
	return base, append(path, member.Property)
}

func callOf(function string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: function}, Arguments: arguments}
}

type visitor func(*ast.Node)

func (v visitor) Visit(node *ast.Node) { v(node) }
