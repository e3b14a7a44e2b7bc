#pragma once

/* `cairn record`. argv[0] is the word "record". Returns the exit status. */
int record_main(int argc, char **argv);
