package sqsqueue

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

const (
	maxID = 128
	// apartMark and apartDigits hex digits follow the group of a dead letter that was set apart.
	apartMark   = "~afresh~"
	apartDigits = 16
)

// legalID returns a group or de-duplication id as it is if SQS takes it, and otherwise one that stands for it alone.
func legalID(id string) string {
	if len(id) <= maxID && !strings.ContainsFunc(id, func(r rune) bool { return r < '!' || r > '~' }) {
		return id
	}
	return "afresh-" + digest(id)
}

// setApart gives a FIFO dead letter a group of its own, if there is room, because a letter in hand hides the rest
// of its group. The original group must ride in the new one: a full message has no other place for it.
func setApart(group, id string) string {
	if apart := group + apartMark + digest(id)[:apartDigits]; len(apart) <= maxID {
		return apart
	}
	return group
}

// originalGroup undoes setApart.
func originalGroup(group string) string {
	if end := len(group) - len(apartMark) - apartDigits; end > 0 && strings.HasPrefix(group[end:], apartMark) {
		return group[:end]
	}
	return group
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
