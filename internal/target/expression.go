package target

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/types"
	"github.com/expr-lang/expr/vm"
)

// A Condition is an expression over a poll's answer. It is true, false, or in doubt. Doubt in one operand
// of "and" or "or" does not matter if the other settles it, so the order of the two is free.
type Condition struct {
	// A condition is either a program, or two conditions.
	program *vm.Program
	negated bool

	left, right *Condition
	settledBy   bool // true for "or", false for "and"
}

// ParseCondition checks an expression over status, headers, body, json, key and payload.
func ParseCondition(source string) (*Condition, error) {
	tree, result, err := parse(source, types.Map{
		"status": types.Int, "headers": types.TypeOf(map[string]string{}), "body": types.String,
		"json": types.Any, "key": types.String, "payload": types.Any,
	}, "status, headers, body, json, key and payload")
	if err != nil {
		return nil, err
	}
	if result != reflect.Bool && result != reflect.Interface {
		return nil, errors.New(`it gives a value, not true or false: write a comparison, such as json.status == "Success"`)
	}
	if ast.Find(tree.Node, comparesImpossibleStatus) != nil {
		return nil, errors.New("status is an HTTP status, from 100 to 599: a command that exits with 0 has the status 200")
	}
	return split(tree, tree.Node, false)
}

func comparesImpossibleStatus(node ast.Node) bool {
	comparison, ok := node.(*ast.BinaryNode)
	if !ok || comparison.Operator != "==" && comparison.Operator != "!=" || !isVariable(comparison.Left, "status") {
		return false
	}
	number, ok := comparison.Right.(*ast.IntegerNode)
	return ok && (number.Value < 100 || number.Value > 599)
}

// split takes an expression apart at its logical operators, and moves each negation down to a program.
func split(tree *parser.Tree, node ast.Node, negated bool) (*Condition, error) {
	switch n := node.(type) {
	case *ast.UnaryNode:
		if n.Operator == "not" || n.Operator == "!" {
			return split(tree, n.Node, !negated)
		}
	case *ast.BinaryNode:
		if or := n.Operator == "or" || n.Operator == "||"; or || n.Operator == "and" || n.Operator == "&&" {
			left, leftErr := split(tree, n.Left, negated)
			right, rightErr := split(tree, n.Right, negated)
			return &Condition{left: left, right: right, settledBy: or != negated}, cmp.Or(leftErr, rightErr)
		}
	}
	program, err := compile(tree, node)
	return &Condition{program: program, negated: negated}, err
}

var errNoEvidence = errors.New("the answer has none of the fields that were looked for")

// holds returns an error for doubt. With needsEvidence, the absence of fields is never enough to make it true.
func (c *Condition) holds(s *scope, needsEvidence bool) (bool, error) {
	if c.program == nil {
		left, leftDoubt := c.left.holds(s, needsEvidence)
		if leftDoubt == nil && left == c.settledBy {
			return left, nil
		}
		right, rightDoubt := c.right.holds(s, needsEvidence)
		if rightDoubt == nil && right == c.settledBy {
			return right, nil
		}
		return !c.settledBy, cmp.Or(leftDoubt, rightDoubt)
	}
	present, absent := s.present, s.absent
	value, err := s.run(c.program)
	if err != nil {
		return false, err
	}
	result, ok := value.(bool)
	if !ok {
		return false, fmt.Errorf("it gives %s, not true or false", kindOf(value))
	}
	if result = result != c.negated; result && needsEvidence && s.absent > absent && s.present == present {
		return false, errNoEvidence
	}
	return result, nil
}

// A Key is an expression that names a task.
type Key struct{ program *vm.Program }

// ParseKey checks an expression over payload and attributes.
func ParseKey(source string) (*Key, error) {
	tree, result, err := parse(source, types.Map{"payload": types.Any, "attributes": types.Any}, "payload and attributes")
	if err != nil {
		return nil, err
	}
	usesTask := func(node ast.Node) bool { return isVariable(node, "payload") || isVariable(node, "attributes") }
	if result == reflect.Bool || ast.Find(tree.Node, usesTask) == nil {
		return nil, errors.New("it would not tell tasks apart: name a field, such as payload.orderId")
	}
	program, err := compile(tree, tree.Node)
	return &Key{program}, err
}

// Of returns a task's key.
func (k *Key) Of(task Task) (string, error) {
	attributes := make(map[string]any, len(task.Attributes))
	for name, attr := range task.Attributes {
		attributes[name] = attr.Value
	}
	value, err := newScope(map[string]any{"payload": payloadValue(task.Payload), "attributes": attributes}).run(k.program)
	if err != nil {
		return "", err
	}
	switch key := value.(type) {
	case string:
		if key == "" {
			return "", errors.New("the key is empty")
		}
		return key, nil
	case int, json.Number:
		return fmt.Sprint(key), nil
	case float64:
		if key == math.Trunc(key) && math.Abs(key) < 1<<53 {
			return strconv.Itoa(int(key)), nil
		}
	}
	return "", fmt.Errorf("the key is %s, and must be text or an exact whole number", kindOf(value))
}

// parse checks names and types, and returns the tree as written, and the kind of its result.
func parse(source string, variables types.Map, names string) (*parser.Tree, reflect.Kind, error) {
	checked, err := expr.Compile(source, expr.Env(variables))
	if fault, ok := errors.AsType[*file.Error](err); ok {
		fix := `write an expression such as json.status == "Success" or payload.orderId`
		switch {
		case strings.ContainsAny(source, "“”‘’"):
			fix = "use straight quotes"
		case strings.HasPrefix(fault.Message, "unknown name"):
			fix = "there are " + names + ", and text needs quotes"
		case strings.Contains(fault.Message, `Operator("=")`):
			fix = "compare with two equals signs, =="
		case strings.Contains(fault.Message, "has no field") && strings.Contains(source, "body."):
			fix = "body is the answer as text: its fields are under json, as in json.status"
		case strings.Contains(fault.Message, "int and string") && strings.Contains(source, "status"):
			fix = "status is the HTTP status, a number: the answer's own field is json.status"
		}
		return nil, 0, fmt.Errorf("%s, at character %d: %s", fault.Message, fault.From+1, fix)
	} else if err != nil {
		return nil, 0, err
	}
	tree, err := parser.Parse(source)
	return tree, checked.Node().Type().Kind(), err
}

func compile(tree *parser.Tree, node ast.Node) (*vm.Program, error) {
	return compiler.Compile(&parser.Tree{Node: strict(node), Source: tree.Source}, nil)
}

func isVariable(node ast.Node, name string) bool {
	variable, ok := node.(*ast.IdentifierNode)
	return ok && variable.Value == name
}
