package main

import (
	"errors"
	"os"
	"time"
)

func Example_table() {
	printSuite(os.Stdout, suite{name: "made up", about: "No system ran."}, []outcome{
		{name: "afresh", samples: []sample{{"tasks/s", 3000}, {"tasks/s", 1000}, {"tasks/s", 2000}}},
		{name: "slower", samples: []sample{{"tasks/s", 300}, {"its own", 1.234}, {"tasks/s", 200}}},
		{name: "broken", samples: []sample{{"tasks/s", 9000}}, err: errors.New("lost a task")},
	}, time.Minute)
	// Output:
	// ## made up
	//
	// No system ran. Took 1m0s.
	//
	// | System | Figure | Median | Range | Samples | Ratio to afresh |
	// |---|---|--:|--:|--:|--:|
	// | afresh | tasks/s | 2,000 | 1,000 to 3,000 | 3 | 1.00 |
	// | slower | tasks/s | 250 | 200 to 300 | 2 | 0.15 (1/6.67) |
	// | slower | its own | 1.23 |  | 1 |  |
	// | broken | **failed** | | | | |
}
