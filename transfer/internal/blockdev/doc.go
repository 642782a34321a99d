// Package blockdev says what Linux knows of a block device: its shape, what it lies on, how to know it again,
// how much has been written to it, and whether it is blank.
package blockdev
