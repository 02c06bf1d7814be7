package api

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// maxValues bounds what checking a body can cost: huma keeps an error for each value that is
// wrong, which is a hundred times its size. It is more than fit in a config, a schema or a mail.
const maxValues = 150_000

// decodeBody reads a request's JSON.
func decodeBody(data []byte, v any) error {
	if len(data) > maxValues && countValues(data) > maxValues {
		return fmt.Errorf("it is past the limit of %d values; send less", maxValues)
	}
	return json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), v)
}

// countValues counts an empty list or object as if it held one.
func countValues(data []byte) (n int) {
	for i, quoted := 0, false; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case !quoted && (c == ',' || c == '[' || c == '{'):
			n++
		}
	}
	return n
}
