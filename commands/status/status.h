#pragma once

/* `cairn status`. argv[0] is the word "status". Returns the exit status. */
int status_main(int argc, char **argv);
