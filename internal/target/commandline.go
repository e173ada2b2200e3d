package target

import (
	"path/filepath"
	"regexp"
	"strings"
)

var (
	// These take a script or a program as the first argument after their options.
	launcherPattern = regexp.MustCompile(`^(?:(?:ba|da|z|k|a|fi|c|tc)?sh|python|php|node|perl|ruby|lua|[gm]?awk|sed|env|sudo|nohup|xargs)[\d.]*(?:\.exe)?$`)
	// These join all their arguments into a line for a shell.
	joinerPattern     = regexp.MustCompile(`^(?:(?:ssh|cmd|powershell|pwsh)(?:\.exe)?|.*\.(?:bat|cmd))$`)
	optionWithValue   = regexp.MustCompile(`^-[a-z]*[oXW]$`)
	assignmentPattern = regexp.MustCompile(`^[\w.]+=[^\s;]*$`)
)

// A commandLine follows a command word by word, to tell which words are code and not data.
// It knows the usual shells and interpreters: no escape would make a value safe inside their scripts.
type commandLine struct {
	// isCode says whether the next word can choose what runs.
	isCode       bool
	afterOptions bool

	joined   bool
	scripted bool // a script has been given, so the rest is its own
	previous string
}

func (c *commandLine) pass(word string) {
	name := strings.ToLower(filepath.Base(word))
	isOption := strings.HasPrefix(word, "-") || assignmentPattern.MatchString(word) || optionWithValue.MatchString(c.previous)
	c.joined = c.joined || c.isCode && joinerPattern.MatchString(name)
	c.scripted = c.scripted || c.isCode && !isOption && c.previous == "-c"
	c.isCode = c.joined || !c.scripted && launcherPattern.MatchString(name) || c.isCode && isOption
	c.afterOptions, c.previous = c.afterOptions || word == "--", word
}
