/** A folder in the Agent Skills format. */
export interface Skill {
  name: string;
  description: string;
  instructions: string;
  folder: string;
}
