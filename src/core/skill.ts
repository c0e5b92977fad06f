/** A folder in the Agent Skills format. */
export interface Skill {
  name: string;
  description: string;
  instructions: string;
  folder: string;
}

/** A skill as the context keeps it. */
export const formatSkill = (folder: unknown, instructions: unknown): string => `Folder: ${folder}\n\n${instructions}`;
