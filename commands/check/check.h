/* cairn check. */
#pragma once

int check_main(int argc, char **argv);
