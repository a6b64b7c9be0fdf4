/* An instruction that may belong to a newer extension gets a warning with its SIGILL. */
// signal: SIGILL
// warning: an instruction that usample does not know

int main(void)
{
    __asm__ volatile(
        ".byte 0xc4, 0xff, 0x78, 0x00, 0xc0"); /* VEX, in an opcode map that is empty */
}
