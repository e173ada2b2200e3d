package main

func Example() {
	main()
	// Unordered output:
	// email: attempt 1 handled order A-17 (placed)
	// billing: attempt 1 failed
	// billing: attempt 2 failed
	// billing: attempt 3 handled order A-17 (placed)
	// shipping: attempt 1 failed
	// shipping: attempt 2 failed
	// shipping: attempt 3 failed
	// shipping: attempt 4 handled order A-17 (placed)
}
