package cli

import "testing"

func TestOnlyLoopbackIsServedWithoutAToken(t *testing.T) {
	for address, want := range map[string]int{
		"127.0.0.1:0": 0, "[::1]:7420": 0, "7420": 0,
		":7420": exitConfig, "0.0.0.0:7420": exitConfig, "[::]:7420": exitConfig,
		"": exitInput, "127.0.0.1": exitInput, "70000": exitInput,
	} {
		if _, err := permittedAddress(address, ""); exitCode(err) != want {
			t.Errorf("%q: %v, want exit code %d", address, err, want)
		}
		if _, err := permittedAddress(address, "a token"); want == exitConfig && err != nil {
			t.Errorf("%q with a token: %v", address, err)
		}
	}
}
