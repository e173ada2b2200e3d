package screen

import (
	"encoding/json"
	"fmt"
	"strings"
)

// JSON writes a value as indented JSON.
func (s *Screen) JSON(value any) error {
	var text, safe strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// The encoder leaves DEL, C1 and bidirectional controls as they are. They occur only in strings.
	for _, r := range text.String() {
		if r != '\n' && steers(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	s.write(safe.String())
	return nil
}
