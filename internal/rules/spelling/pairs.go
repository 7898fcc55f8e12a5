package spelling

import "strings"

// AppendQuery appends the decoded value of each parameter of this name in a path's query. Some servers split a query at
// semicolons too, and some ignore a name's case, so this does both.
func (b *Buffer) AppendQuery(values []string, path, name string) []string {
	path, _, _ = strings.Cut(path, "#")
	_, query, _ := strings.Cut(path, "?")
	first := len(values)
	values = b.appendNamed(values, query, name, '&')
	for i := first; i < len(values); i++ {
		values[i] = b.DecodeForm(values[i])
	}
	return values
}

// AppendCookies appends the unquoted value of each cookie of this name in a Cookie header.
// If Envoy joined repeated headers, a comma ends a cookie too.
func (b *Buffer) AppendCookies(values []string, header, name string, joined bool) []string {
	separator := byte(';')
	if joined {
		separator = ','
	}
	first := len(values)
	values = b.appendNamed(values, header, name, separator)
	for i := first; i < len(values); i++ {
		values[i] = Unquote(values[i])
	}
	return values
}

// appendNamed reads name=value pairs that end at a semicolon or at the separator.
func (b *Buffer) appendNamed(values []string, pairs, name string, separator byte) []string {
	for start, end := 0, 0; start < len(pairs); start = end + 1 {
		for end = start; end < len(pairs) && pairs[end] != ';' && pairs[end] != separator; {
			end++
		}
		key, value, _ := strings.Cut(pairs[start:end], "=")
		if key = Trim(key); key == name || strings.EqualFold(Trim(b.DecodeForm(key)), name) {
			values = append(values, value)
		}
	}
	return values
}
