export const colour = (port: boolean) => (port ? "red" : "green");
