export const height = (width: number) => width / 10;
