import { agentSchema, evalSchema, testSchema } from "../../generated/schemas.js";
import { validateAgent, validateEval, validateTest } from "../../generated/validators.js";
import type { Format } from "./conform.js";
import { Shape } from "./shape.js";

export const AGENT_FORMAT: Format = { shape: new Shape(agentSchema), validate: validateAgent };
export const TEST_FORMAT: Format = { shape: new Shape(testSchema), validate: validateTest };
export const EVAL_FORMAT: Format = { shape: new Shape(evalSchema), validate: validateEval };
