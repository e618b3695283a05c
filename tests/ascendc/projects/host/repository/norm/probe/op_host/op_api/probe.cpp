#error nothing needs this file, so it must not be built
