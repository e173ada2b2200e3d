package rig

import (
	"cmp"
	"regexp"
	"slices"
)

const (
	maxItem         = 400 << 10
	maxPartitionKey = 2048
	maxExpression   = 4 << 10
)

var (
	tableName   = regexp.MustCompile(`^[\w.-]{3,255}$`)
	placeholder = regexp.MustCompile(`[#:]\w+`)
)

type dynamoRequest struct {
	TableName                 string
	Item, Key                 map[string]dynamoValue
	ExpressionAttributeValues map[string]dynamoValue
	ExpressionAttributeNames  map[string]string

	ConditionExpression, UpdateExpression, ProjectionExpression, KeyConditionExpression, FilterExpression string
}

type dynamoValue struct {
	S, N *string
	B    []byte
	M    map[string]dynamoValue
	L    []dynamoValue
	SS   []string
	NS   []string
	BS   [][]byte
}

func (r dynamoRequest) check(action string) *refusal {
	const code = "ValidationException"
	if !slices.Contains([]string{"CreateTable", "GetItem", "PutItem", "UpdateItem", "DeleteItem", "Query", "Scan"}, action) {
		return nil
	}
	if !tableName.MatchString(lastPart(r.TableName)) {
		return refuse(code, "the table name is not 3 to 255 of A-Za-z0-9_.-")
	}
	for name, v := range r.Key {
		if refused := within(code, "the size of the key "+name, v.size(), 1, maxPartitionKey); refused != nil {
			return refused
		}
	}
	for _, values := range []map[string]dynamoValue{r.Item, r.ExpressionAttributeValues} {
		for name, v := range values {
			if v.N != nil && !legalNumber(*v.N) {
				return refuse(code, "%s is not a number of up to 38 digits", name)
			}
		}
	}
	return cmp.Or(within(code, "the item's size", itemSize(r.Item), 0, maxItem), r.checkExpressions(code))
}

// checkExpressions requires every placeholder to be both defined and used.
func (r dynamoRequest) checkExpressions(code string) *refusal {
	used := map[string]bool{}
	for _, e := range []string{r.ConditionExpression, r.UpdateExpression, r.ProjectionExpression, r.KeyConditionExpression, r.FilterExpression} {
		if refused := within(code, "an expression's size", len(e), 0, maxExpression); refused != nil {
			return refused
		}
		for _, p := range placeholder.FindAllString(e, -1) {
			_, isName := r.ExpressionAttributeNames[p]
			if _, isValue := r.ExpressionAttributeValues[p]; !isName && !isValue {
				return refuse(code, "the placeholder %s is not defined", p)
			}
			used[p] = true
		}
	}
	if len(used) < len(r.ExpressionAttributeNames)+len(r.ExpressionAttributeValues) {
		return refuse(code, "a placeholder is defined but not used")
	}
	return nil
}

func itemSize(item map[string]dynamoValue) (size int) {
	for name, v := range item {
		size += len(name) + v.size()
	}
	return size
}

func (v dynamoValue) size() int {
	switch {
	case v.S != nil:
		return len(*v.S)
	case v.B != nil:
		return len(v.B)
	case v.N != nil:
		return 1 + (len(significantDigits(*v.N))+1)/2
	case v.M != nil:
		return 3 + len(v.M) + itemSize(v.M)
	}
	size := 0
	if v.L != nil {
		size = 3 + len(v.L)
	}
	for _, element := range v.L {
		size += element.size()
	}
	for _, s := range slices.Concat(v.SS, v.NS) {
		size += len(s)
	}
	for _, b := range v.BS {
		size += len(b)
	}
	return max(size, 1) // a Boolean or null takes a byte
}
