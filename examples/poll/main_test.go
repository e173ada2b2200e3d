package main

import (
	"log"
	"os"
)

func Example() {
	dir, err := os.MkdirTemp("", "afresh-example")
	if err == nil {
		err = os.Chdir(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	main()
	// Output: 4200 cents succeeded at enquiry 2
}
