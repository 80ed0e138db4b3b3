import typescript from "typescript-eslint";

export default typescript.config({ ignores: ["build"] }, typescript.configs.strict, typescript.configs.stylistic);
