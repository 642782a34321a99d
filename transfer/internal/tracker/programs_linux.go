package tracker

import (
	"slices"

	"github.com/cilium/ebpf/asm"
)

// The kernel lets a program read its structs only if it declares a licence that is compatible with the GPL.
const programLicence = "Dual MIT/GPL"

// Every program ends at this label.
const done = "done"

func returnZero() asm.Instructions {
	return asm.Instructions{
		asm.Mov.Imm(asm.R0, 0).WithSymbol(done),
		asm.Return(),
	}
}

// atomicOr sets the constant that names the operation. cilium/ebpf v0.22.0 leaves it at zero, which
// means addition, and a second write to a page would then clear its mark.
func atomicOr(pointer, bits asm.Register) asm.Instruction {
	instruction := asm.OrAtomic.Mem(pointer, bits, asm.DWord, 0)
	instruction.Constant = int64(asm.Or)
	return instruction
}

// markProgram runs for each request that is queued on any block device, and marks the granules of a write to ours.
// It calls no helper, and a small write costs it one atomic instruction.
func markProgram(l *layout, dev device, g grid, bitmap int) asm.Instructions {
	const (
		scratch  = asm.R0
		pointer  = asm.R1
		first    = asm.R2 // granule
		last     = asm.R3
		mask     = asm.R4
		count    = asm.R5
		bio      = asm.R6
		word     = asm.R7
		lastWord = asm.R8

		operationBits, read = 0xff, 0 // REQ_OP_MASK, REQ_OP_READ
		minorBits           = 20      // in the kernel's own device numbers
	)
	position := l.offset("bio", "bi_iter", unchecked)
	// A request has less than 4 GiB, and once all words are set there is no more to do.
	maxWords := int32(min(int64(1<<32)>>g.shift/64, int64(g.words))) + 2
	var toWholeDisk asm.Instructions
	if dev.withPartitions {
		toWholeDisk = asm.Instructions{
			asm.LoadMem(pointer, pointer, int16(l.offset("block_device", "bd_disk", 8)), asm.DWord),
			asm.LoadMem(pointer, pointer, int16(l.offset("gendisk", "part0", 8)), asm.DWord),
		}
	}
	setMask := asm.Instructions{
		asm.Mov.Reg(scratch, word),
		asm.And.Imm(scratch, int32(g.words-1)),
		asm.LSh.Imm(scratch, 3),
		asm.LoadMapValue(pointer, bitmap, 0),
		asm.Add.Reg(pointer, scratch),
		atomicOr(pointer, mask),
	}
	return slices.Concat(
		asm.Instructions{
			// Every operation but a read is a write, a discard too. A bare flush has no size.
			asm.LoadMem(bio, asm.R1, 0, asm.DWord),
			asm.LoadMem(scratch, bio, int16(l.offset("bio", "bi_opf", 4)), asm.Word),
			asm.And.Imm(scratch, operationBits),
			asm.JEq.Imm(scratch, read, done),
			asm.LoadMem(pointer, bio, int16(l.offset("bio", "bi_bdev", 8)), asm.DWord),
		},
		toWholeDisk,
		asm.Instructions{
			asm.LoadMem(scratch, pointer, int16(l.offset("block_device", "bd_dev", 4)), asm.Word),
			asm.JNE.Imm32(scratch, int32(dev.major<<minorBits|dev.minor), done),
			asm.LoadMem(last, bio, int16(position+l.offset("bvec_iter", "bi_size", 4)), asm.Word),
			asm.JEq.Imm(last, 0, done),

			// The request still names the partition, but its sector already counts from the start of the disk.
			asm.LoadMem(first, bio, int16(position+l.offset("bvec_iter", "bi_sector", 8)), asm.DWord),
			asm.LoadImm(scratch, int64(dev.start), asm.DWord),
			asm.Sub.Reg(first, scratch),
			asm.LSh.Imm(first, sectorShift),
			asm.Add.Reg(last, first),
			asm.Sub.Imm(last, 1),
			asm.RSh.Imm(first, int32(g.shift)),
			asm.RSh.Imm(last, int32(g.shift)),

			asm.Mov.Reg(word, first),
			asm.RSh.Imm(word, 6),
			asm.Mov.Reg(lastWord, last),
			asm.RSh.Imm(lastWord, 6),
			asm.And.Imm(first, 63),
			asm.Mov.Imm(mask, -1),
			asm.LSh.Reg(mask, first),
			asm.Mov.Imm(count, 0),

			// The way out comes first, so that the verifier is done with it before it follows the next round.
			asm.JNE.Reg(word, lastWord, "more").WithSymbol("round"),
			asm.And.Imm(last, 63),
			asm.Mov.Imm(scratch, -2),
			asm.LSh.Reg(scratch, last),
			asm.Xor.Imm(scratch, -1),
			asm.And.Reg(mask, scratch),
		},
		setMask,
		asm.Instructions{
			asm.Ja.Label(done),
			asm.Add.Imm(count, 1).WithSymbol("more"),
		},
		setMask,
		asm.Instructions{
			asm.Mov.Imm(mask, -1),
			asm.Add.Imm(word, 1),
			asm.JLT.Imm(count, maxWords, "round"),
		},
		returnZero(),
	)
}

// load reads the kernel's memory at an offset from one register into another, or else ends the program.
func load(into, from asm.Register, offset int32, size asm.Size) asm.Instructions {
	const slot = -8
	return asm.Instructions{
		asm.Mov.Reg(asm.R3, from),
		asm.Add.Imm(asm.R3, offset),
		asm.Mov.Reg(asm.R1, asm.RFP),
		asm.Add.Imm(asm.R1, slot),
		asm.Mov.Imm(asm.R2, int32(size.Sizeof())),
		asm.FnProbeReadKernel.Call(),
		asm.JNE.Imm(asm.R0, 0, done),
		asm.LoadMem(into, asm.RFP, slot, size),
	}
}

// remapProgram adds one to the counter of the inode that a tracepoint names.
func remapProgram(l *layout, point remapPoint, counters int) asm.Instructions {
	const inode = asm.R6
	number := l.offset("inode", "i_ino", 8)
	if point.structure == xfsInode {
		number += l.offset(xfsInode, "i_vnode", unchecked)
	}
	return slices.Concat(
		asm.Instructions{asm.LoadMem(inode, asm.R1, int16(8*point.argument), asm.DWord)},
		load(inode, inode, number, asm.DWord),
		asm.Instructions{
			asm.And.Imm(inode, remapCounters-1),
			asm.LSh.Imm(inode, 2),
			asm.LoadMapValue(asm.R1, counters, 0),
			asm.Add.Reg(asm.R1, inode),
			asm.Mov.Imm(asm.R2, 1),
			asm.AddAtomic.Mem(asm.R1, asm.R2, asm.Word, 0),
		},
		returnZero(),
	)
}

// The bits of what usageProgram returns.
const (
	usageKnown = 1 << iota
	usageWriters
	usageDirect
)

// usageProgram is attached to nothing. We run it with one of our descriptors and the number of its inode,
// and it reads two counts that the kernel keeps there.
func usageProgram(l *layout) asm.Instructions {
	const cursor, argument, expected, answer = asm.R6, asm.R7, asm.R8, asm.R9
	return slices.Concat(
		asm.Instructions{
			asm.LoadMem(argument, asm.R1, 0, asm.DWord),
			asm.LoadMem(expected, asm.R1, 8, asm.DWord),
			asm.FnGetCurrentTask.Call(),
		},
		load(cursor, asm.R0, l.offset("task_struct", "files", 8), asm.DWord),
		load(cursor, cursor, l.offset("files_struct", "fdt", 8), asm.DWord),
		load(cursor, cursor, l.offset("fdtable", "fd", 8), asm.DWord),
		asm.Instructions{
			asm.LSh.Imm(argument, 3),
			asm.Add.Reg(cursor, argument),
		},
		load(cursor, cursor, 0, asm.DWord),
		load(cursor, cursor, l.offset("file", "f_inode", 8), asm.DWord),
		load(asm.R0, cursor, l.offset("inode", "i_ino", 8), asm.DWord),
		asm.Instructions{
			asm.JNE.Reg(asm.R0, expected, done),
			asm.Mov.Imm(answer, usageKnown),
		},
		load(asm.R0, cursor, l.offset("inode", "i_writecount", 4), asm.Word),
		asm.Instructions{
			asm.JSLE.Imm32(asm.R0, 0, "direct"), // it is negative while the file is being executed
			asm.Or.Imm(answer, usageWriters),
			asm.Mov.Reg(asm.R0, cursor).WithSymbol("direct"),
		},
		load(asm.R0, asm.R0, l.offset("inode", "i_dio_count", 4), asm.Word),
		asm.Instructions{
			asm.JEq.Imm(asm.R0, 0, "answer"),
			asm.Or.Imm(answer, usageDirect),
			asm.Mov.Reg(asm.R0, answer).WithSymbol("answer"),
			asm.Return(),
		},
		returnZero(),
	)
}
