/* Exports a JVM's tables, with pointers that lead nowhere. */
const void *gHotSpotVMStructs = (const void *)8;
const void *gHotSpotVMTypes = (const void *)8;
