// Package projectcheck has only tests, which hold the docs to the code and each package to its allowed imports.
package projectcheck
