/* The framing of GDB's remote protocol: `$data#checksum`, and the lone byte for Ctrl-C.
 * The reader takes any bytes at all in constant memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define PACKET_MAX_BYTES 0x8000
#define PACKET_INTERRUPT_BYTE 0x03

enum packet_event {
    PACKET_PENDING,
    PACKET_READY,
    PACKET_DAMAGED, /* Too long, or its checksum is wrong. */
};

/* A zeroed one is between packets. */
struct packet_reader {
    enum {
        READER_BETWEEN,
        READER_DATA,
        READER_CHECKSUM_HIGH,
        READER_CHECKSUM_LOW
    } state;
    bool damaged;
    uint8_t sum;
    size_t size;
    char data[PACKET_MAX_BYTES + 1]; /* After PACKET_READY: the packet, then a null byte. */
};

/* Acknowledgements, and anything else between packets, are skipped. */
enum packet_event packet_take_byte(struct packet_reader *reader, uint8_t byte);

/* Writes one whole packet, escaping the bytes that mean something to the framing. */
void packet_write(FILE *out, const void *data, size_t size);

void write_hex(FILE *out, const void *data, size_t size);
/* From 0 to 15, or -1. */
int hex_digit_value(int character);
