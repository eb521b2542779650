package main

import "bytes"

// compact puts several instructions on each line of an assembly file. The
// machine code stays the same, but a binary's tables have an entry for each line.
func compact(assembly []byte) []byte {
	const widest = 240
	var out []byte
	used := 0 // The length of the open line of instructions, if there is one.
	for line := range bytes.Lines(assembly) {
		if !bytes.HasPrefix(line, []byte("\t")) || bytes.Contains(line, []byte("//")) {
			out, used = append(out, line...), 0
			continue
		}
		instruction := bytes.Join(bytes.Fields(line), []byte(" "))
		if used > 0 && used+len(instruction) < widest {
			out = append(out[:len(out)-1], "; "...)
		} else {
			out, used = append(out, '\t'), 0
		}
		out, used = append(append(out, instruction...), '\n'), used+len(instruction)+len("; ")
	}
	return out
}
